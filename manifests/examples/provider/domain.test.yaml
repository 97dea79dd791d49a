steps:
  - name: the certificate waits for the zone
    apply: [., ../pipeline/function.yaml]
    expect: {created: [zone], waiting: [certificate]}

  - provide:
      zone: {ready: true}
    expect: {created: [certificate]}

  - provide:
      certificate: {ready: true}
    expect:
      conditions:
        Domain/shop: {Ready: true}

  - name: the zone goes last
    delete: [Domain/shop]
    expect: {order: [certificate, zone]}
