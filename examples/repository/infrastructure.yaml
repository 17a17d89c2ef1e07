# Всё, что не секретно. Правится руками.
constants:
  s3_endpoint: https://storage.example.test

environments:
  stage:
    namespaces:
      - { name: proc, labels: { team: processing } }
      - name: shop

    buckets:
      - { name: stage-media, acl: private, role: storage.uploader }

    kafka_cluster_refs:
      main:
        cluster_id: stage-kafka
        host: kafka.stage.example.test
        port: 9091
        sasl_mechanism: SCRAM-SHA-512
        security_protocol: SASL_SSL

    kafka:
      topics:
        - { name: orders, owner: orders, clusterRef: main, partitions: 3, replicationFactor: 1 }
      users:
        - name: orders
          clusterRef: main
          permissions:
            - { topic: orders, roles: [ACCESS_ROLE_PRODUCER] }

    secrets:
      # Настройки приложения
      - name: app-settings
        namespace: proc
        type: opaque
        custom_keys: { LOG_LEVEL: info } # не секрет
        random_keys:
          SESSION_KEY: { length: 32, special: false }

      - name: orders-kafka
        namespace: shop
        type: kafka
        dependencies: { kafka_ref: main, kafka_user: orders }
        credential_keys:
          KAFKA_BROKERS: bootstrap_servers
          KAFKA_PASSWORD: password

      - name: media-bucket
        namespace: shop
        type: s3
        dependencies: { bucket: stage-media }

  prod:
    namespaces:
      - name: proc
    secrets: []
