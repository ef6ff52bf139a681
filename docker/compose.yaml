# One server on 127.0.0.1:6379. Build the image first, with `make image`.
services:
  redis:
    image: ironbloom
    ports: ["127.0.0.1:${PORT_1:-6379}:6379"]
    volumes: ["data:/data"]
    restart: unless-stopped

volumes:
  data:
