FROM python:3.12-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY pyproject.toml uv.lock README.md ./
COPY scripts/build_hook.py scripts/
COPY src src
RUN UV_PROJECT_ENVIRONMENT=/opt/moorage uv sync --frozen --no-dev --no-editable

FROM python:3.12-slim
COPY --from=build /opt/moorage /opt/moorage
ENV PATH=/opt/moorage/bin:$PATH
USER 65532:65532
ENTRYPOINT ["moorage"]
CMD ["scheduler"]
