kafka:
  brokers: kafka:19092
storage:
  s3:
    endpoint: http://s3:9000
    region: us-east-1
pipelines:
  - name: clicks
    source:
      topic: clicks
    table:
      location: s3://lake/clicks
      columns:
        id: long not null
        ts: timestamp
        page: string
        amount: decimal(12,2)
        hour:
          type: timestamp
          from: date_trunc('hour', ts)
      partitionBy: [hour]
      sealAfter: 1m
    flush:
      interval: 5s
    compaction:
      every: 1m
      idleFor: 1m
