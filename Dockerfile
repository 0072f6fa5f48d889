FROM eclipse-temurin:25-jdk AS java
RUN jlink --output /opt/java-runtime --no-header-files --no-man-pages --generate-cds-archive \
    --add-modules java.se,jdk.charsets,jdk.management,jdk.net,jdk.unsupported,jdk.zipfs

FROM python:3.15-slim AS build
WORKDIR /src
# The libraries come first, so that a change of code reuses their layer.
COPY requirements.txt ./
RUN python -m venv /opt/venv && /opt/venv/bin/pip install --no-cache-dir -r requirements.txt
COPY pyproject.toml README.md ./
COPY datastreams datastreams
COPY sourcesink sourcesink
RUN /opt/venv/bin/pip install --no-cache-dir --no-deps .

FROM python:3.15-slim
COPY --from=java /opt/java-runtime /opt/java-runtime
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH \
    JAVA_HOME=/opt/java-runtime \
    DJANGO_SETTINGS_MODULE=sourcesink.settings \
    HOME=/tmp \
    PYTHONUNBUFFERED=1
USER 10001:10001
EXPOSE 8000
ENTRYPOINT ["datastreams"]
CMD ["serve"]
