abi: 1
name: "no-latest-tag"
summary: Refuses Pods whose images name no version.
rules:
  - {operations: [CREATE], apiGroups: [""], resources: [pods]}
settings:
  exempt: Prefixes of images that need no version.
