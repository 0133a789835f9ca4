apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: /lab/api.crt}}
cgroupDriver: cgroupfs
makeIPTablesUtilChains: false
runtimeRequestTimeout: 10m
localStorageCapacityIsolation: false # measuring the images' folders takes minutes
