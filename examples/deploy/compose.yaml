# A ClickHouse server and one follower:
#
#   CLICKHOUSE_PASSWORD=... SOURCE=pubnet PLUGINS=blend docker compose up --build
#
# The password goes into a URL, so use only letters and digits.
name: sidx

# Docker keeps logs without limit by default, and a full disk stops the database.
x-logging: &rotated
  driver: local

services:
  clickhouse:
    image: clickhouse/clickhouse-server:26.8 # A long-term release. sidx needs 26.3.14 or later.
    restart: unless-stopped
    environment:
      CLICKHOUSE_USER: sidx
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?choose a password}
    ports: ["127.0.0.1:8123:8123"]
    volumes: ["clickhouse:/var/lib/clickhouse"]
    logging: *rotated
    ulimits:
      nofile: 262144

  follow:
    build:
      context: ../..
      dockerfile_inline: |
        FROM python:3.11-slim
        COPY pyproject.toml README.md LICENSE /src/
        COPY core /src/core
        COPY decoders /src/decoders
        COPY plugins /src/plugins
        COPY templates /src/templates
        RUN pip install --no-cache-dir /src && useradd --create-home sidx
        USER sidx
        WORKDIR /home/sidx
        ENTRYPOINT ["sidx"]
    # It waits for the database by itself. The wide address is the container's; the host shows the port on loopback.
    command:
      - follow
      - ${SOURCE:?name a source}
      - --plugins=${PLUGINS:?name the plugins}
      - --metrics-port=9464
      - --metrics-host=0.0.0.0
    depends_on: [clickhouse]
    logging: *rotated
    restart: unless-stopped
    environment:
      SIDX_DB: http://sidx:${CLICKHOUSE_PASSWORD}@clickhouse:8123/sidx
      SIDX_LOG_FORMAT: json
    ports: ["127.0.0.1:9464:9464"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9464/health')"]
      interval: 30s
      start_period: 1m

volumes:
  clickhouse:
