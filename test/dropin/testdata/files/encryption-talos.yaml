apiVersion: v1
kind: EncryptionConfig
resources:
- resources: [secrets]
  providers:
  - secretbox:
      keys:
      - {name: key2, secret: YSBrZXkgdGhhdCBpcyBvbmx5IGZvciB0aGUgdGVzdHM=}
  - identity: {}
