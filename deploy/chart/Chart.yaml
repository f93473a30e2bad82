apiVersion: v2
name: wasmgate
description: An admission webhook that repairs or refuses objects with WebAssembly policies
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.21.0-0"
