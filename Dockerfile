FROM python:3.12-slim-bookworm AS base
ENV LIGHTNING_WEB_HOME=/var/lib/lightning-web/home \
    LIGHTNING_WEB_CACHE=/var/lib/lightning-web/cache \
    PIP_NO_CACHE_DIR=1 \
    PYTHONUNBUFFERED=1
RUN useradd --create-home --uid 10001 lightning \
    && install -d -o lightning -g lightning -m 0700 /var/lib/lightning-web
WORKDIR /opt/lightning-web
COPY pyproject.toml requirements.txt README.md LICENSE ./
COPY importer importer
COPY lightning_web lightning_web
COPY frontend frontend
RUN pip install --constraint requirements.txt '.[postgres,redis]'

# The tests, with the MariaDB that some of them start for themselves.
FROM base AS tests
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends curl jq mariadb-server \
    && rm -rf /var/lib/apt/lists/* \
    && pip install --requirement requirements.txt
COPY manage.py ./
COPY dev dev
COPY docs docs
COPY benchmarks benchmarks
COPY tests tests
USER lightning
ENTRYPOINT ["pytest", "-p", "no:cacheprovider"]
CMD ["tests/imports"]

FROM base AS service
USER lightning
WORKDIR /var/lib/lightning-web
VOLUME /var/lib/lightning-web
EXPOSE 8000
ENTRYPOINT ["lightning-web"]
CMD ["serve", "--bind", "0.0.0.0:8000"]
