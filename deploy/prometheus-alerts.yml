groups:
  - name: fleet
    rules:
      - alert: FleetControllerDown
        expr: up{job="fleet"} == 0
        for: 5m
      - alert: FleetHasNoWorker
        expr: sum(fleet_worker_up * fleet_worker_slots) == 0 and on () fleet_tasks{state="ready"} > 0
        for: 30m
      - alert: FleetNeedsYou
        expr: fleet_needs_attention > 0
        for: 1h
      - alert: FleetBackupIsOld
        expr: time() - fleet_last_backup_timestamp_seconds > 2 * 86400
      - alert: FleetDiskIsLow
        expr: fleet_disk_free_bytes < 5e9
        for: 15m
