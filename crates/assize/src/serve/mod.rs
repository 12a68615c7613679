//! `assize serve`: the doors that speak HTTP.

mod node;

use std::net::SocketAddr;
use std::process::ExitCode;

pub use node::Node;

use crate::cli::{Console, Result};

#[derive(clap::Args)]
pub struct Options {
    /// The address and port; port 0 takes a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7417")]
    listen: SocketAddr,
    /// The address at which people and agents reach it; by default http://localhost:PORT
    #[arg(long)]
    url: Option<url::Url>,
}

pub fn serve(console: &Console, options: Options) -> Result<ExitCode> {
    tokio::runtime::Runtime::new()?.block_on(async {
        let listener = tokio::net::TcpListener::bind(options.listen).await?;
        let local = format!("http://localhost:{}", listener.local_addr()?.port());
        let node = Node::new(options.url.map_or_else(|| local.parse(), Ok)?)?;
        let (url, address) = (node.url(), listener.local_addr()?);
        let listening = serde_json::json!({ "url": url.as_str(), "listen": address });
        console.result(&listening, || vec![format!("Listening on {url}")])?;
        let routes = crate::portal::routes(node.clone());
        axum::serve(listener, routes.into_make_service_with_connect_info::<SocketAddr>()).await?;
        Ok(ExitCode::SUCCESS)
    })
}
