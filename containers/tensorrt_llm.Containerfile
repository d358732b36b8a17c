# An image for `tensorrt_llm`. The build context holds a Linux `pairproof` binary. An engine loads only
# in the version that built it, so BASE should be the image that it was built in.
# `pairproof image build --provider tensorrt_llm [--base-image BASE]` builds it.
ARG BASE=nvcr.io/nvidia/tensorrt-llm/release:1.2.1
FROM ${BASE}
COPY pairproof /pairproof/bin/pairproof
# The library needs a GPU's driver even to be imported, and a build has none.
RUN /pairproof/bin/pairproof --version
ENV PAIRPROOF_IMAGE_PROVIDER=tensorrt_llm
USER 65532:65532
ENTRYPOINT ["/opt/nvidia/nvidia_entrypoint.sh", "/pairproof/bin/pairproof"]
