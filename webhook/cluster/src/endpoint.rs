/// Where the API server finds this process.
#[derive(Clone, Debug)]
pub enum Endpoint {
    /// It has no slash at the end.
    Url(String),
    Service {
        namespace: String,
        name: String,
        port: u16,
    },
}
