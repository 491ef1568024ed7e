apiVersion: v2
name: weir
description: Moves Kafka topics into Delta Lake tables on S3, exactly once
type: application
version: 0.1.0
appVersion: 0.1.0
