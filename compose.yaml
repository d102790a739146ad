# The service, a broker and one worker. docs/guides/service-and-fleet.md says how to add more workers.
name: gemmtune

x-gemmtune: &gemmtune
  build: .
  restart: unless-stopped
  stop_grace_period: 15s  # longer than GEMMTUNE_DRAIN_S
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # One volume for both, as it holds the lock that keeps them from measuring at the same time.
  volumes: ["home:/data"]
  depends_on:
    valkey:
      condition: service_healthy

services:
  api:
    <<: *gemmtune
    hostname: api
    ports: ["127.0.0.1:8000:8000"]
    environment:
      GEMMTUNE_BROKER: valkey://valkey:6379
      GEMMTUNE_TOKEN: ${GEMMTUNE_TOKEN:-}  # if empty, `docker compose logs api` shows a generated one

  worker:
    <<: *gemmtune
    hostname: worker
    command: [worker]
    environment:
      GEMMTUNE_BROKER: valkey://valkey:6379
    healthcheck:
      disable: true  # the image's check is for the API; /v1/workers lists the live workers

  valkey:
    image: valkey/valkey:8-alpine
    restart: unless-stopped
    command: [valkey-server, --save, ""]  # the service's database holds the jobs
    healthcheck:
      test: [CMD, valkey-cli, ping]
      interval: 5s

volumes:
  home:
