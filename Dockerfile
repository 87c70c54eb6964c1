FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY wdf_monitor wdf_monitor
RUN python3 -m venv /opt/wdf \
 && /opt/wdf/bin/pip install --no-cache-dir --constraint constraints.txt '.[kafka,redis]'

FROM python:3.11-slim
COPY --from=build /opt/wdf /opt/wdf
# The daemon writes only here and in /tmp, so the root file system can be read-only. A new volume takes this owner.
RUN install -d -o 65532 -g 65532 /var/lib/wdf-monitor
ENV PATH=/opt/wdf/bin:$PATH NUMBA_CACHE_DIR=/tmp/numba
USER 65532:65532
EXPOSE 9780
# The listener opens once the model is loaded and its engine compiled.
HEALTHCHECK --start-period=5m --timeout=10s CMD ["python", "-c", \
  "from http.client import HTTPConnection as C; c = C('127.0.0.1:9780'); c.request('GET', '/-/healthy'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["wdf-monitor"]
CMD ["run", "--config", "/etc/wdf-monitor/config.yaml"]
