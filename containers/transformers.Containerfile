# An image for `hf_transformers` or `hf_vision_text`. The build context holds a Linux `pairproof` binary.
# `pairproof image build --provider NAME [--base-image BASE]` builds it.
ARG BASE=python:3.12-slim
FROM ${BASE}
ARG PROVIDER=hf_transformers
USER 0
COPY pairproof /pairproof/bin/pairproof
# A base that has the libraries keeps its own versions, and then the build needs no network.
RUN /pairproof/bin/pairproof providers "${PROVIDER}" || { \
        python3 -m pip install --no-cache-dir 'transformers[torch,vision]>=5,<6' peft \
        && /pairproof/bin/pairproof providers "${PROVIDER}"; \
    }
ENV PAIRPROOF_IMAGE_PROVIDER=${PROVIDER}
USER 65532:65532
ENTRYPOINT ["/pairproof/bin/pairproof"]
