FROM base AS dev
