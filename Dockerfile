FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY wdf_monitor wdf_monitor
RUN python -m venv /opt/wdf && /opt/wdf/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/wdf /opt/wdf
ENV PATH=/opt/wdf/bin:$PATH
USER 65532:65532
EXPOSE 9780
ENTRYPOINT ["wdf-monitor"]
CMD ["run", "--config", "/etc/wdf-monitor/config.yaml"]
