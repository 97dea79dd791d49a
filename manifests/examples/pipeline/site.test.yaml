steps:
  - name: a site gets a page and an account
    apply: [.]
    expect:
      created: [page, account]
      fields:
        page: {data: {index.html: <h1>Hello</h1>}}
      conditions:
        Site/hello: {Ready: true}

  - name: a new title changes only the page
    apply:
      - {apiVersion: platform.example.org/v1, kind: Site, metadata: {name: hello}, spec: {title: Bye}}
    expect: {created: [], changed: [page], deleted: []}

  - name: both go with the site
    delete: [Site/hello]
    expect: {deleted: [page, account]}
