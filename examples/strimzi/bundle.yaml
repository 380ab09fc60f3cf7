# Moves from Strimzi's v1beta2 API to its v1. Give this file to --from beside Strimzi's own CRDs.
name: strimzi
moves:
  # Four settings of Kafka Connect become fields of their own.
  - {crd: kafkaconnects.kafka.strimzi.io, from: '.spec.config["group.id"]', to: .spec.groupId}
  - {crd: kafkaconnects.kafka.strimzi.io, from: '.spec.config["offset.storage.topic"]', to: .spec.offsetStorageTopic}
  - {crd: kafkaconnects.kafka.strimzi.io, from: '.spec.config["config.storage.topic"]', to: .spec.configStorageTopic}
  - {crd: kafkaconnects.kafka.strimzi.io, from: '.spec.config["status.storage.topic"]', to: .spec.statusStorageTopic}

  # MirrorMaker 2 named its clusters by alias, and now holds each where it is used.
  - crd: kafkamirrormaker2s.kafka.strimzi.io
    from: .spec.mirrors[*].sourceCluster
    to: .spec.mirrors[*].source
    value: object.spec.clusters.filter(c, c.alias == self)[0]
  # The target must spell out four settings that the operator had defaults for. Its config is carried whole.
  - crd: kafkamirrormaker2s.kafka.strimzi.io
    from: .spec.connectCluster
    to: .spec.target
    value: |
      object.spec.clusters.filter(c, c.alias == self).map(c, {
        'alias': c.alias,
        'bootstrapServers': c.bootstrapServers,
        ?'tls': c.?tls,
        ?'authentication': c.?authentication,
        ?'config': c.?config,
        'groupId': c.?config[?'group.id'].orValue('mirrormaker2-cluster'),
        'offsetStorageTopic': c.?config[?'offset.storage.topic'].orValue('mirrormaker2-cluster-offsets'),
        'configStorageTopic': c.?config[?'config.storage.topic'].orValue('mirrormaker2-cluster-configs'),
        'statusStorageTopic': c.?config[?'status.storage.topic'].orValue('mirrormaker2-cluster-status')
      })[0]
  # These two go only if the moves above have carried all that they say. Otherwise the object is refused.
  - crd: kafkamirrormaker2s.kafka.strimzi.io
    from: .spec.mirrors[*].targetCluster
    value: "self == object.spec.connectCluster ? null : self"
  - crd: kafkamirrormaker2s.kafka.strimzi.io
    from: .spec.clusters
    value: |
      self.all(c, self.exists_one(other, other.alias == c.alias) &&
        (c.alias == object.spec.connectCluster || object.spec.mirrors.exists(m, m.sourceCluster == c.alias))
      ) ? null : self
