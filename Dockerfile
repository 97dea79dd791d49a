# The same contents as `make image` gives, for those who have Docker.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN make build && echo "hosts: files dns" >target/nsswitch.conf

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/target/release/crossplane /bin/
COPY --from=build /src/target/nsswitch.conf /etc/
COPY manifests/crds /crds
ENV PATH=/bin
USER 65532
ENTRYPOINT ["/bin/crossplane"]
