//! Pods that come, go, fall silent and speak an older version.

use anyhow::ensure;
use crossplane_testkit::eventually;
use crossplane_testkit::function::Status;
use futures::future::try_join_all;

use super::*;

#[tokio::test]
async fn calls_spread_to_new_pods_and_avoid_a_silent_one_until_it_is_back() {
    let world = World::new(settings());
    let mut pods = vec![world.pod().await, world.pod().await];
    for _ in 0..10 {
        world.compose().await.unwrap();
    }
    assert!(
        pods.iter()
            .all(|it| (it.requests().len(), it.connections()) == (5, 1))
    );

    for _ in 0..3 {
        pods.push(world.pod().await);
    }
    pods[0].freeze(true);
    let burst = async || {
        try_join_all((0..10).map(|_| world.compose()))
            .await
            .unwrap()
    };
    let all_have_had = async |pods: &[Function], least| {
        let reached = || async {
            burst().await;
            ensure!(pods.iter().all(|it| it.requests().len() >= least));
            Ok(())
        };
        eventually("each pod to get calls", reached).await.unwrap();
    };
    all_have_had(&pods[1..], 10).await;
    let lost = pods[0].requests().len();
    assert!(lost > 5, "the silent pod was never tried");
    burst().await;
    assert_eq!(pods[0].requests().len(), lost);

    pods[0].freeze(false);
    all_have_had(&pods[..1], lost + 1).await;
}

#[tokio::test]
async fn a_replaced_pod_costs_no_call() {
    let world = World::new(settings());
    let old = world.pod().await;
    world.compose().await.unwrap();
    drop(old);
    world.addresses.lock().clear();
    let new = world.pod().await;
    world.compose().await.unwrap();
    assert_eq!(new.requests().len(), 1);
}

#[tokio::test]
async fn a_slow_call_is_not_taken_for_a_dead_pod() {
    let world = World::new(settings());
    let pod = Arc::new(world.pod().await);
    let itself = Arc::downgrade(&pod);
    pod.answer_later(move |request| {
        let pod = itself.upgrade().unwrap();
        async move {
            let asked = || async {
                ensure!(pod.connections() >= 2);
                Ok(())
            };
            eventually("a look for signs of life", asked).await.unwrap();
            Ok(request.reply())
        }
    });
    world.compose().await.unwrap();
    assert_eq!(pod.requests().len(), 1);
}

#[tokio::test]
async fn a_composite_fails_at_once_while_an_operation_waits_for_its_function() {
    let world = World::new(settings());
    let start = async {
        let error = world.compose().await.err().unwrap().to_string();
        assert_eq!(
            error,
            "cannot reach it at f.home:9443: the name has no address"
        );
        world.pod().await
    };
    let (operated, pod) = tokio::join!(world.operate(), start);
    assert!(operated.is_ok() && pod.requests().len() == 1);
}

#[tokio::test]
async fn the_version_that_answered_is_remembered() {
    let world = World::new(settings());
    let pod = world.pod().await;
    for (version, unserved) in [("v1beta1", 1), ("v1", 2)] {
        pod.speak(version);
        for _ in 0..3 {
            world.compose().await.unwrap();
        }
        assert_eq!(pod.unserved(), unserved);
    }
    pod.speak("v9");
    let error = world.compose().await.err().unwrap().to_string();
    assert!(error.contains("Unimplemented"), "{error}");
}

#[tokio::test]
async fn a_functions_own_error_is_not_sent_again() {
    let world = World::new(settings());
    let pod = world.pod().await;
    pod.answer(|_| Err(Status::unavailable("the cloud is down")));
    let error = world.compose().await.err().unwrap().to_string();
    assert_eq!(
        (&*error, pod.requests().len()),
        ("it returned the error Unavailable: the cloud is down", 1)
    );
    let series = r#"function_run_function_response_total{function_name="f",function_package="f:v1",grpc_target="dns:///f.home:9443",grpc_method="/apiextensions.fn.proto.v1.FunctionRunnerService/RunFunction",grpc_code="Unavailable",result_severity="Normal"} 1"#;
    assert!(world.metrics().contains(series), "{}", world.metrics());
}

#[tokio::test]
async fn a_server_with_the_wrong_certificate_is_sent_nothing() {
    let world = World::new(settings());
    let foreign = Authority::generate("other").unwrap();
    for (authority, name) in [(&foreign, NAME), (&world.authority, "other.home")] {
        let impostor = Function::with_tls(authority, name).await.unwrap();
        *world.addresses.lock() = vec![impostor.address()];
        let refused = || async {
            let error = world.compose().await.err().unwrap().to_string();
            ensure!(
                error.contains("invalid peer certificate") && impostor.connections() > 0,
                "{error}"
            );
            Ok(())
        };
        eventually("a refusal", refused).await.unwrap();
        assert!(impostor.requests().is_empty());
    }
}
