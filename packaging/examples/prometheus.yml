# For Prometheus's config. The file holds the same token as [metrics] token_file in gatehouse.conf.
scrape_configs:
  - job_name: gatehouse
    scheme: https
    static_configs:
      - targets: [cluster.example.org]
    authorization:
      credentials_file: /etc/prometheus/gatehouse.token
