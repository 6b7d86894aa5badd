# Scrapes a fleet. First make credentials that Prometheus's user can read:
#
#   fleet observer add prometheus fleet-credentials
#   sudo mv fleet-credentials /etc/prometheus/ && sudo chown -R prometheus /etc/prometheus/fleet-credentials

rule_files:
  - prometheus-alerts.yml

scrape_configs:
  - job_name: fleet
    scrape_interval: 15s
    scheme: https
    static_configs:
      - targets: ["localhost:7420"]
    tls_config:
      server_name: controller.fleet
      ca_file: fleet-credentials/authority.pem
      cert_file: fleet-credentials/certificate.pem
      key_file: fleet-credentials/key.pem
