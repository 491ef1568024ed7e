apiVersion: 1
providers:
  - name: weir
    type: file
    options:
      path: /etc/weir/dashboards
