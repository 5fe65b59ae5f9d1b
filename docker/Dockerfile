# From the repository's root: docker build --file docker/Dockerfile --tag dbsynth .
FROM python:3.14-slim-bookworm

# pg_dump must be at least as new as the source's server, and Debian's is 15.
ARG POSTGRES_VERSION=18
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates postgresql-common \
    && /usr/share/postgresql-common/pgdg/apt.postgresql.org.sh -y \
    && apt-get install --yes --no-install-recommends "postgresql-client-${POSTGRES_VERSION}" \
    && rm -rf /var/lib/apt/lists/*

RUN pip install --no-cache-dir --no-deps --index-url https://download.pytorch.org/whl/cpu torch
COPY pyproject.toml README.md LICENSE /opt/dbsynth/
COPY dbsynth /opt/dbsynth/dbsynth
RUN pip install --no-cache-dir /opt/dbsynth

RUN useradd --create-home dbsynth && install --directory --owner dbsynth /data
USER dbsynth
ENV NUMBA_CACHE_DIR=/home/dbsynth/.cache/numba
# Compiles the kernels once, so that no container has to.
RUN dbsynth demo --quiet /tmp/demo && rm -r /tmp/demo

WORKDIR /data
ENTRYPOINT ["dbsynth"]
CMD ["--help"]
