# A Cluster of three primaries on 127.0.0.1:7001-7003. Build the image first, with `make image`.
#
# All share one network namespace, so the 127.0.0.1 addresses in redirections are right on the
# host too.

x-node: &node
  image: ironbloom
  network_mode: service:network
  restart: unless-stopped
  command: --cluster-enabled yes --cluster-announce-ip 127.0.0.1

services:
  # Holds the namespace, so that any node can stop without cutting off the others.
  network:
    image: ironbloom
    command: sleep infinity
    stop_signal: SIGKILL
    restart: unless-stopped
    healthcheck: { disable: true }
    ports:
      - 127.0.0.1:${PORT_1:-7001}:${PORT_1:-7001}
      - 127.0.0.1:${PORT_2:-7002}:${PORT_2:-7002}
      - 127.0.0.1:${PORT_3:-7003}:${PORT_3:-7003}

  node-1:
    <<: *node
    volumes: ["node-1:/data"]
    environment: { LISTEN_PORT: "${PORT_1:-7001}" }

  node-2:
    <<: *node
    volumes: ["node-2:/data"]
    environment: { LISTEN_PORT: "${PORT_2:-7002}" }

  node-3:
    <<: *node
    volumes: ["node-3:/data"]
    environment: { LISTEN_PORT: "${PORT_3:-7003}" }

  # Shares out the slots on the first start, and exits.
  create:
    image: ironbloom
    network_mode: service:network
    depends_on: [node-1, node-2, node-3]
    healthcheck: { disable: true }
    environment: { PORTS: "${PORT_1:-7001} ${PORT_2:-7002} ${PORT_3:-7003}" }
    command:
      - sh
      - -ec
      - |
        for port in $$PORTS; do
          until LISTEN_PORT=$$port healthcheck.sh; do sleep 0.2; done
          set -- "$$@" 127.0.0.1:$$port
        done
        redis-cli -p $$port cluster info | grep -q cluster_slots_assigned:16384 ||
          redis-cli --cluster create "$$@" --cluster-yes

volumes:
  node-1:
  node-2:
  node-3:
