# A primary (6380), a replica (6381) and three Sentinels (26380-26382) that call them `ironbloom`.
# Build the image first, with `make image`.
#
# All share one network namespace, so the 127.0.0.1 addresses that the Sentinels hand out are
# right on the host too.

# Sentinel records roles by rewriting configuration files, so each node keeps its own in /data.
x-node: &node
  image: ironbloom
  network_mode: service:network
  restart: unless-stopped
  entrypoint:
    - sh
    - -ec
    - |
      if [ ! -e node.conf ]; then
        printf '%s\nport %s\n' "$$CONFIG" "$$LISTEN_PORT" | cat $$DEFAULTS - >node.conf
      fi
      exec redis-server /data/node.conf $$MODE

x-data-settings: &data-settings
  DEFAULTS: /etc/ironbloom/redis.conf

x-sentinel-settings: &sentinel-settings
  MODE: --sentinel
  CONFIG: |
    sentinel monitor ironbloom 127.0.0.1 ${PORT_1:-6380} 2
    sentinel down-after-milliseconds ironbloom 3000
    sentinel failover-timeout ironbloom 10000

services:
  # Holds the namespace, so that any node can stop without cutting off the others.
  network:
    image: ironbloom
    command: sleep infinity
    stop_signal: SIGKILL
    restart: unless-stopped
    healthcheck: { disable: true }
    ports:
      - 127.0.0.1:${PORT_1:-6380}:${PORT_1:-6380}
      - 127.0.0.1:${PORT_2:-6381}:${PORT_2:-6381}
      - 127.0.0.1:${PORT_3:-26380}:${PORT_3:-26380}
      - 127.0.0.1:${PORT_4:-26381}:${PORT_4:-26381}
      - 127.0.0.1:${PORT_5:-26382}:${PORT_5:-26382}

  primary:
    <<: *node
    volumes: ["primary:/data"]
    environment: { <<: *data-settings, LISTEN_PORT: "${PORT_1:-6380}" }

  replica:
    <<: *node
    depends_on: [primary]
    volumes: ["replica:/data"]
    environment:
      <<: *data-settings
      LISTEN_PORT: ${PORT_2:-6381}
      CONFIG: replicaof 127.0.0.1 ${PORT_1:-6380}

  sentinel-1:
    <<: *node
    depends_on: [replica]
    volumes: ["sentinel-1:/data"]
    environment: { <<: *sentinel-settings, LISTEN_PORT: "${PORT_3:-26380}" }

  sentinel-2:
    <<: *node
    depends_on: [replica]
    volumes: ["sentinel-2:/data"]
    environment: { <<: *sentinel-settings, LISTEN_PORT: "${PORT_4:-26381}" }

  sentinel-3:
    <<: *node
    depends_on: [replica]
    volumes: ["sentinel-3:/data"]
    environment: { <<: *sentinel-settings, LISTEN_PORT: "${PORT_5:-26382}" }

volumes:
  primary:
  replica:
  sentinel-1:
  sentinel-2:
  sentinel-3:
