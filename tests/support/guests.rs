//! Small real modules, written in the text format.

use serde_json::{Value, json};

/// Rules for CREATE and UPDATE of one resource.
pub fn rules(group: &str, resource: &str) -> Value {
    json!([{"operations": ["CREATE", "UPDATE"], "apiGroups": [group], "apiVersions": ["*"], "resources": [resource]}])
}

/// A mutating policy for ConfigMaps that runs `body`, with `data` at address 0.
pub fn module(data: &str, body: &str) -> Vec<u8> {
    let description =
        json!({"abi": 1, "name": "test", "phase": "mutating", "rules": rules("", "configmaps")});
    let text = format!(
        r#"(module
          (@custom "wasmgate.policy" {:?})
          (import "wasmgate_v1" "root" (func $root (param i32) (result i32)))
          (import "wasmgate_v1" "get" (func $get (param i32 i32 i32) (result i32)))
          (import "wasmgate_v1" "first" (func $first (param i32) (result i32)))
          (import "wasmgate_v1" "next" (func $next (param i32) (result i32)))
          (import "wasmgate_v1" "read" (func $read (param i32 i32 i32 i32) (result i32)))
          (import "wasmgate_v1" "lookup" (func $lookup (param i32 i32) (result i32)))
          (import "wasmgate_v1" "edit" (func $edit (param i32 i32 i32 i32)))
          (import "wasmgate_v1" "report" (func $report (param i32 i32 i32 i32 i32 i32)))
          (import "wasmgate_v1" "reply" (func $reply (param i32 i32)))
          (memory (export "memory") 1)
          (data (i32.const 0) {data:?})
          (func $evaluate (export "wasmgate_evaluate") {body}))"#,
        description.to_string()
    );
    wat::parse_str(text).unwrap()
}

/// Gives this JSON reply to every request.
pub fn replying(reply: &Value) -> Vec<u8> {
    let reply = reply.to_string();
    module(&reply, &format!("(call $reply (i32.const 0) (i32.const {}))", reply.len()))
}

/// Gives its own settings as its JSON reply.
pub fn echo() -> Vec<u8> {
    module(
        "",
        "(call $reply (i32.const 0) (call $read (i32.const 2) (call $root (i32.const 3)) (i32.const 0) (i32.const 65536)))",
    )
}

pub fn looping() -> Vec<u8> {
    module("", "(loop $again (br $again))")
}

/// A reply that denies.
pub fn denial(message: &str) -> Value {
    json!({"denials": [{"path": "/metadata/name", "message": message}]})
}

/// A reply that puts `value` at the JSON pointer `path`.
pub fn addition(path: &str, value: Value) -> Value {
    json!({"patch": [{"op": "add", "path": path, "value": value}]})
}

/// A config entry for `echo.wasm`, with `extra` keys.
pub fn echo_policy(name: &str, reply: Value, extra: Value) -> Value {
    let mut policy = json!({"name": name, "module": "echo.wasm", "settings": reply});
    policy.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    policy
}

pub fn config_map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "default"}, "data": {"a": "1"}})
}

pub fn pod(name: &str, namespace: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": namespace},
        "spec": {"containers": [{"name": "main", "image": "registry.example.com/app:1"}]}})
}
