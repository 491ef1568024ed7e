# From the repository's root: docker build -f deploy/Dockerfile -t weir .
ARG NODE_IMAGE=node:26-slim

FROM ${NODE_IMAGE} AS build
WORKDIR /src
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY tsconfig.json LICENSE ./
COPY libs libs
COPY services services
COPY tools/build tools/build
RUN node --import tsx tools/build/main.ts
RUN npm prune --omit=dev --ignore-scripts --no-audit --no-fund
RUN find node_modules -type f -name '*.map' -delete -o -type f -name '*.ts' -delete

FROM ${NODE_IMAGE}
WORKDIR /opt/weir
COPY --from=build /src/package.json /src/LICENSE ./
COPY --from=build /src/node_modules node_modules
COPY --from=build /src/dist dist
RUN ln -s /opt/weir/dist/weir.js /usr/local/bin/weir
ENV NODE_ENV=production WEIR_CONFIG=/etc/weir/weir.yaml
# The image's own "node" user, by number so that Kubernetes can check that it is not root.
USER 1000:1000
EXPOSE 9464 9465
ENTRYPOINT ["weir"]
CMD ["ingest", "--listen", "0.0.0.0:9464"]
