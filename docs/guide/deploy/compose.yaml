# Three ranks of the heat example, one to a container. From the module's root:
#   export WEFT_SECRET=$(openssl rand -hex 32)
#   docker compose -f docs/guide/deploy/compose.yaml up --build
name: weft-heat

x-rank: &rank
  build:
    context: ../../..
    dockerfile: docs/guide/deploy/Dockerfile
  # A rank that restarts cannot rejoin its job.
  restart: "no"

x-job: &job
  WEFT_SIZE: "3"
  WEFT_ROOT: rank0:17000
  WEFT_SECRET: ${WEFT_SECRET:?set it to random text}

# Ranks join in any order, so none depends on another.
services:
  rank0:
    <<: *rank
    environment:
      <<: *job
      WEFT_RANK: "0"
  rank1:
    <<: *rank
    environment:
      <<: *job
      WEFT_RANK: "1"
  rank2:
    <<: *rank
    environment:
      <<: *job
      WEFT_RANK: "2"
