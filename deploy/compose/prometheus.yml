global:
  scrape_interval: 10s
  evaluation_interval: 30s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: collector
    # Keeps the job and instance of the process that sent each metric.
    honor_labels: true
    static_configs:
      - targets: ["collector:8889"]
