//! Errors as people read them.

use std::error::Error;

use kube::client::AuthError;
use kube::config::KubeconfigError;

/// An error and its causes on one line, without what kube quotes of a kubeconfig or of a credential
/// program's output. Either may hold a token.
pub fn describe(error: &(dyn Error + 'static)) -> String {
    let causes = || std::iter::successors(Some(error), |it| (*it).source());
    let mut text = error.to_string();
    for cause in causes().skip(1) {
        // Some libraries repeat their cause in their own message.
        let cause = cause.to_string();
        if !text.ends_with(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    causes().fold(text, |text, cause| match discreet(cause) {
        Some(discreet) => text.replace(&cause.to_string(), discreet.trim_end()),
        None => text,
    })
}

fn discreet(error: &(dyn Error + 'static)) -> Option<String> {
    match (error.downcast_ref(), error.downcast_ref()) {
        (Some(KubeconfigError::Parse(_)), _) => Some(error.to_string().lines().take(1).collect()),
        (_, Some(AuthError::AuthExecParse(_))) => Some("its program printed no credential".into()),
        (_, Some(AuthError::AuthExecRun { out, .. })) => {
            let said = String::from_utf8_lossy(&out.stderr);
            let status = out.status;
            Some(format!("its program failed ({status}) {}", said.trim()))
        }
        _ => None,
    }
}
