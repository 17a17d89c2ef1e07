# Всё, что не секретно. Правится руками.
environments:
  stage:
    namespaces:
      - { name: proc, labels: { team: processing } }

    secrets:
      # Настройки приложения
      - name: app-settings
        namespace: proc
        type: opaque
        custom_keys: { LOG_LEVEL: info } # не секрет

    buckets: []

  prod:
    namespaces:
      - name: proc
    secrets: []
