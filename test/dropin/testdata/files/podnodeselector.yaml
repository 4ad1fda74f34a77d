podNodeSelectorPluginConfig:
  clusterDefaultNodeSelector: ""
