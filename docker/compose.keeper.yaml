# A server on 127.0.0.1:6379 and its keeper, whose metrics are on 127.0.0.1:9187. Build the image
# first, with `make image`. The guards are those of keeper.toml, or of the file that KEEPER_CONFIG names.
services:
  redis:
    image: ironbloom
    ports: ["127.0.0.1:${PORT_1:-6379}:6379"]
    volumes: ["data:/data"]
    restart: unless-stopped

  keeper:
    image: ironbloom
    command: ironbloom-cli keep --config /etc/ironbloom/keeper.toml --metrics 0.0.0.0:9187
    environment:
      - IRONBLOOM_URL=redis://redis:6379
      - IRONBLOOM_DATABASE
      - PGPASSWORD
      - MYSQL_PWD
    ports: ["127.0.0.1:${PORT_2:-9187}:9187"]
    volumes: ["${KEEPER_CONFIG:-./keeper.toml}:/etc/ironbloom/keeper.toml:ro"]
    depends_on: [redis]
    restart: unless-stopped
    healthcheck:
      test:
        - CMD
        - bash
        - -c
        - exec 3<>/dev/tcp/127.0.0.1/9187 && printf 'GET /health HTTP/1.0\r\n\r\n' >&3 && grep -q ' 200 ' <&3
      interval: 10s
      start_period: 30s

volumes:
  data:
