# Clones one Postgres into another. From the repository's root:
#   docker compose --file docker/compose.yaml run --rm dbsynth
#   docker compose --file docker/compose.yaml exec staging psql -U postgres staging -c 'TABLE members LIMIT 5'
#   docker compose --file docker/compose.yaml down --volumes
# The passwords guard made-up rows, and no port is published.
name: dbsynth

x-postgres: &postgres
  image: postgres:18
  healthcheck:
    # Over TCP, since the server that runs the init scripts listens only on its socket.
    test: ["CMD", "pg_isready", "--host", "127.0.0.1"]
    interval: 2s
    retries: 30

services:
  production:
    <<: *postgres
    environment:
      POSTGRES_DB: library
      POSTGRES_PASSWORD: example
    volumes:
      - ./production.sql:/docker-entrypoint-initdb.d/production.sql:ro

  staging:
    <<: *postgres
    environment:
      POSTGRES_DB: staging
      POSTGRES_PASSWORD: example

  dbsynth:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    command: ["clone", "--replace", "staging"]
    environment:
      DBSYNTH_SOURCE: postgres://postgres:example@production/library
      DBSYNTH_TARGET: postgres://postgres:example@staging/staging
    depends_on:
      production:
        condition: service_healthy
      staging:
        condition: service_healthy
