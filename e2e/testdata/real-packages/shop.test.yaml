steps:
  - apply: [.]
    expect:
      created: [patched, templated, scripted]
      conditions:
        Shop/books: {Ready: false}

  - provide:
      patched: {ready: true}
      templated: {ready: true}
      scripted: {ready: true}
    expect:
      conditions:
        Shop/books: {Ready: true}
