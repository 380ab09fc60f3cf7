# hack/image builds this, from a folder that holds only the static binary.
FROM scratch
ARG VERSION
ARG REVISION
LABEL org.opencontainers.image.title="crd-bootstrap" \
      org.opencontainers.image.description="Installs Kubernetes CRDs and keeps them there" \
      org.opencontainers.image.licenses="Apache-2.0" \
      org.opencontainers.image.version="${VERSION}" \
      org.opencontainers.image.revision="${REVISION}"
COPY crd-bootstrap /crd-bootstrap
# By number, so that kubelet can tell that it is not root.
USER 65532:65532
ENTRYPOINT ["/crd-bootstrap"]
