podNodeSelectorPluginConfig:
  clusterDefaultNodeSelector: pool=shared
  fenced: pool=shared,disk=ssd
