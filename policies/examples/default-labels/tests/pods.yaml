name: a label that is set keeps its value
settings: {labels: {tier: standard, example.com/team: unknown}}
object: {apiVersion: v1, kind: Pod, metadata: {name: web, labels: {tier: gold}}}
expect: changed
result: {apiVersion: v1, kind: Pod, metadata: {name: web, labels: {tier: gold, example.com/team: unknown}}}
---
name: a Pod without labels gets them
settings: {labels: {tier: standard}}
object: {apiVersion: v1, kind: Pod, metadata: {name: web}}
expect: changed
result: {apiVersion: v1, kind: Pod, metadata: {name: web, labels: {tier: standard}}}
