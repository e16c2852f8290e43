//! The protocol's methods, as rmcp dispatches them.

use std::sync::atomic::Ordering;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, DiscoverResult, Implementation, InitializeRequestParams,
    InitializeResult, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
    SubscriptionFilter, Tool,
};
#[expect(deprecated, reason = "every revision that is served still has logging")]
use rmcp::model::{LoggingLevel, SetLevelRequestParams};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};

use super::client::ClientHandler;
use super::{calls, forms};
use crate::sys::sync::lock;

type Request = RequestContext<RoleServer>;

impl ClientHandler {
    /// The server's own instructions, and then the tools'. They are gathered anew each time, since one
    /// session may serve a client through many conversations.
    fn instructions(&self) -> Option<String> {
        let briefing = Some(self.0.session.briefing_beyond("")).filter(|text| !text.is_empty());
        let own = self.0.server.instructions.clone();
        own.into_iter().chain(briefing).reduce(|own, tools| format!("{own}\n\n{tools}"))
    }
}

#[expect(deprecated, reason = "every revision that is served still has logging")]
impl ServerHandler for ClientHandler {
    fn get_info(&self) -> ServerConfig {
        let server = &self.0.server;
        let capabilities =
            ServerCapabilities::builder().enable_logging().enable_tools().enable_tool_list_changed();
        ServerConfig::new(capabilities.build())
            .with_server_info(Implementation::new(&server.name, &server.version))
    }

    async fn initialize(
        &self,
        params: InitializeRequestParams,
        request: Request,
    ) -> Result<InitializeResult, ErrorData> {
        request.peer.set_peer_info(params.clone());
        if !forms::takes_forms(Some(&params.capabilities)) && !self.0.options.is_shared {
            self.0.leave_unattended().await;
        }
        let mut result = self.negotiate_initialize(&params)?;
        result.instructions = self.instructions();
        Ok(result)
    }

    async fn discover(&self, _: Request) -> Result<DiscoverResult, ErrorData> {
        let mut info = self.get_info();
        info.instructions = self.instructions();
        Ok(DiscoverResult::from_server_info(self.supported_protocol_versions().into_owned(), info))
    }

    async fn on_initialized(&self, notification: NotificationContext<RoleServer>) {
        if !self.0.options.is_shared {
            *lock(&self.0.peer) = Some(notification.peer);
        }
    }

    async fn set_level(&self, params: SetLevelRequestParams, _: Request) -> Result<(), ErrorData> {
        self.0.wants_warnings.store(includes_warnings(params.level), Ordering::Relaxed);
        Ok(())
    }

    /// All the tools are on one page, since some clients never ask for a second.
    async fn list_tools(
        &self,
        params: Option<PaginatedRequestParams>,
        _: Request,
    ) -> Result<ListToolsResult, ErrorData> {
        if params.is_some_and(|params| params.cursor.is_some()) {
            return Err(ErrorData::invalid_params("this server gave no cursor: the list is one page", None));
        }
        Ok(ListToolsResult::with_all_items(self.0.listing.borrow().tools.clone()))
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        self.0.listing.borrow().find(name).cloned()
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        request: Request,
    ) -> Result<CallToolResponse, ErrorData> {
        // The future is boxed, since rmcp moves it several times.
        Box::pin(calls::answer(&self.0, params, request)).await
    }

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        // rmcp narrows the filter to the server's capabilities.
        Some(requested.clone())
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Result<(), ErrorData> {
        let mut listing = self.0.listing.subscribe();
        let is_wanted = subscription.accepted().tools_list_changed == Some(true);
        loop {
            tokio::select! {
                Ok(()) = listing.changed(), if is_wanted => drop(subscription.sink().notify_tool_list_changed().await),
                () = subscription.cancelled() => return Ok(()),
                () = self.0.closing.cancelled() => return Ok(()),
            }
        }
    }
}

#[expect(deprecated, reason = "every revision that is served still has logging")]
pub(super) fn includes_warnings(least: LoggingLevel) -> bool {
    matches!(least, LoggingLevel::Debug | LoggingLevel::Info | LoggingLevel::Notice | LoggingLevel::Warning)
}
