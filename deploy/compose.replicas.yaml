# Two replicas that share a MinIO bucket, behind nginx.
# Start with: POLYLOGIT_API_KEY=... MINIO_PASSWORD=... docker compose -f deploy/compose.replicas.yaml up
name: polylogit-replicas

x-replica: &replica
  build: ..
  environment:
    POLYLOGIT_API_KEY: ${POLYLOGIT_API_KEY:?choose a key}
    POLYLOGIT_STORE: s3://polylogit/store
    AWS_ENDPOINT_URL: http://minio:9000
    AWS_REGION: us-east-1
    AWS_ACCESS_KEY_ID: polylogit
    AWS_SECRET_ACCESS_KEY: ${MINIO_PASSWORD:?choose a password of 8 characters or more}
  depends_on:
    minio:
      condition: service_healthy
  restart: unless-stopped
  stop_grace_period: 15s

services:
  replica-1: *replica
  replica-2: *replica

  balancer:
    image: nginx:1.28-alpine
    ports:
      - 127.0.0.1:8000:8000
    volumes:
      - ./nginx.conf:/etc/nginx/nginx.conf:ro
    depends_on:
      replica-1:
        condition: service_healthy
      replica-2:
        condition: service_healthy
    restart: unless-stopped

  minio:
    image: ${MINIO_IMAGE:?name an image of MinIO; its makers publish minio/minio on Quay}
    # MinIO takes a folder of its data directory for a bucket.
    entrypoint: [sh, -c, mkdir -p /data/polylogit && exec minio server /data]
    environment:
      MINIO_ROOT_USER: polylogit
      MINIO_ROOT_PASSWORD: ${MINIO_PASSWORD:?choose a password of 8 characters or more}
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    healthcheck:
      test: [CMD, mc, ready, local]
      interval: 5s
    volumes:
      - bucket:/data
    restart: unless-stopped

volumes:
  bucket:
