//! A server with no token serves only the user who runs it.

use super::{Served, sandbox};
use crate::support::assert_has;

/// Does `work` on a thread of the user `nobody`, whose sockets are then that user's.
fn as_another_user(work: impl FnOnce() + Send) {
    std::thread::scope(|scope| {
        scope.spawn(|| {
            rustix::thread::set_thread_uid(rustix::process::Uid::from_raw(65534)).unwrap();
            work();
        });
    });
}

#[test]
#[ignore = "needs root"]
fn another_local_user_is_refused_unless_there_is_a_token_or_a_proxy() {
    let sandbox = sandbox().with_var("CI_TOKEN", "dummy-token");
    let private = Served::start(&sandbox, &[]);
    assert_eq!(private.client().tools()[0], "echo");
    as_another_user(|| {
        assert_has(private.client().list().expect(403).text(), "`--behind-proxy`");
        private.client().at("/metrics").send("GET", "").expect(403);
        private.client().at("/healthz").send("GET", "").expect(200);
    });

    let proxied = Served::start(&sandbox, &["--behind-proxy"]);
    let guarded = Served::start(&sandbox, &["--token-env", "CI_TOKEN"]);
    as_another_user(|| {
        assert_eq!(proxied.client().tools()[0], "echo");
        assert_eq!(guarded.client().bearing("dummy-token").tools()[0], "echo");
    });
}
