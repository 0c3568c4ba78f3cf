# One container and a volume. Start with: POLYLOGIT_API_KEY=... docker compose -f deploy/compose.yaml up
name: polylogit

services:
  polylogit:
    build: ..
    environment:
      POLYLOGIT_API_KEY: ${POLYLOGIT_API_KEY:?choose a key}
    ports:
      - 127.0.0.1:8000:8000
    volumes:
      - models:/data
    restart: unless-stopped
    stop_grace_period: 15s

volumes:
  models:
