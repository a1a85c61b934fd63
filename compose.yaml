# The service on PostgreSQL and Redis, beside a small TiDB cluster to try it on. See docs/operation.md.
name: lightning-web

x-lightning: &lightning
  build: {context: ., target: service}
  restart: unless-stopped
  stop_grace_period: 40s
  environment:
    LIGHTNING_WEB_ALLOWED_HOSTS: localhost,127.0.0.1,web
    LIGHTNING_WEB_BROKER_URL: redis://redis:6379/0
    LIGHTNING_WEB_DATABASE_URL: postgres://lightning:${POSTGRES_PASSWORD:?Set it in .env}@postgres/lightning
  volumes:
    - state:/var/lib/lightning-web # The secret key, uploads, scratch and compiled kernels.
    - ./data:/data:ro

x-cluster: &cluster
  restart: unless-stopped
  ulimits:
    nofile: {soft: 262144, hard: 262144}

services:
  web:
    <<: *lightning
    ports: ["127.0.0.1:8000:8000"]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/health/')"]
      interval: 5s
      start_period: 60s

  worker:
    <<: *lightning
    command: [worker]
    deploy: {replicas: 2}
    depends_on:
      web: {condition: service_healthy} # It has migrated the database.

  postgres:
    image: postgres:16
    restart: unless-stopped
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: lightning
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=lightning]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""] # A lost message is sent again.
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s

  pd:
    <<: *cluster
    image: pingcap/pd:v8.5.3
    command:
      - --name=pd
      - --data-dir=/data
      - --client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://pd:2379
      - --peer-urls=http://0.0.0.0:2380
      - --advertise-peer-urls=http://pd:2380
      - --initial-cluster=pd=http://pd:2380
    volumes: ["pd:/data"]

  tikv:
    <<: *cluster
    image: pingcap/tikv:v8.5.3
    command:
      - --pd=pd:2379
      - --data-dir=/data
      - --addr=0.0.0.0:20160
      - --advertise-addr=tikv:20160
      - --status-addr=0.0.0.0:20180
      - --advertise-status-addr=tikv:20180
    volumes: ["tikv:/data"]
    depends_on: [pd]

  tidb:
    <<: *cluster
    image: pingcap/tidb:v8.5.3
    command: [--store=tikv, "--path=pd:2379", --advertise-address=tidb]
    ports: ["127.0.0.1:4000:4000"]
    depends_on: [tikv]
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/4000"]
      interval: 3s
      start_period: 180s

  tests:
    profiles: [tests]
    build: {context: ., target: tests}
    environment:
      TEST_TIDB: mysql://root@tidb:4000
    depends_on:
      tidb: {condition: service_healthy}

volumes:
  state:
  postgres:
  pd:
  tikv:
