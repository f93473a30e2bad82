name: nginx:1 is allowed
settings: {registries: [ghcr.io/team, docker.io/library, "*.example.com"]}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "nginx:1"}]}}
expect: allowed
---
name: ghcr.io/team/a:1 is allowed
settings: {registries: [ghcr.io/team, docker.io/library, "*.example.com"]}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "ghcr.io/team/a:1"}]}}
expect: allowed
---
name: eu.example.com/a:1 is allowed
settings: {registries: [ghcr.io/team, docker.io/library, "*.example.com"]}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "eu.example.com/a:1"}]}}
expect: allowed
---
name: ghcr.io/team2/a:1 is from elsewhere
settings: {registries: [ghcr.io/team, docker.io/library, "*.example.com"]}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "ghcr.io/team2/a:1"}]}}
expect: denied
message: use an image from
---
name: ghcr.io.evil.test/team/a:1 is from elsewhere
settings: {registries: [ghcr.io/team, docker.io/library, "*.example.com"]}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "ghcr.io.evil.test/team/a:1"}]}}
expect: denied
message: use an image from
---
name: badexample.com/a:1 is from elsewhere
settings: {registries: [ghcr.io/team, docker.io/library, "*.example.com"]}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "badexample.com/a:1"}]}}
expect: denied
message: use an image from
---
name: someone/nginx:1 is from elsewhere
settings: {registries: [ghcr.io/team, docker.io/library, "*.example.com"]}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "someone/nginx:1"}]}}
expect: denied
message: use an image from
---
name: a port is no tag
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "localhost:5000/a"}]}}
expect: denied
message: the tag latest
---
name: a digest pins latest
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "a:latest@sha256:0000000000000000000000000000000000000000000000000000000000000000"}]}}
expect: allowed
---
name: a digest can be required
settings: {requireDigest: true}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "a:1"}]}}
expect: denied
message: digest
---
name: an image volume counts
settings: {registries: [ghcr.io/team, docker.io/library, "*.example.com"]}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {volumes: [{name: v, image: {reference: "quay.io/a:1"}}]}}
expect: denied
---
name: a prefix names its registry
settings: {registries: [team]}
object: {apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: "a"}]}}
expect: invalid
