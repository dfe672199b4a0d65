format: jb-book
root: book/index
parts:
  - caption: Before you start
    chapters:
      - file: book/chapters/manifolds
      - file: book/notation
      - file: book/glossary
  - caption: Random manifolds
    chapters:
      - file: book/chapters/pullback_metrics
      - file: book/chapters/stochastic_metrics
      - file: book/chapters/expected_length
      - file: book/chapters/latent_geodesics
  - caption: Learning from samples
    chapters:
      - file: book/chapters/johnson_lindenstrauss
      - file: book/chapters/random_projections
      - file: book/chapters/laplacian_convergence
      - file: book/chapters/laplacian_spectrum
      - file: book/chapters/density_rates
      - file: book/chapters/density_in_practice
      - file: book/chapters/intrinsic_dimension
  - caption: Past the sources
    chapters:
      - file: book/chapters/random_distances
      - file: book/chapters/random_decoders
      - file: book/chapters/samples_to_geometry
      - file: book/chapters/learned_atlas
  - caption: What was found
    chapters:
      - file: book/sources
      - file: book/ledger
      - file: book/errata
      - file: book/references
  - caption: Your own data
    chapters:
      - file: book/manual/recipes
      - file: book/manual/files
      - file: book/recipes/distances
      - file: book/recipes/projection
      - file: book/recipes/eigenmap
      - file: book/recipes/density
      - file: book/manual/decoders
      - file: book/manual/manifolds
  - caption: Manual
    chapters:
      - file: book/manual/rerunning
      - file: book/manual/api
        sections:
          - file: book/manual/api/geometry
            sections:
              - glob: book/manual/api/geometry/*
          - file: book/manual/api/stochastic
            sections:
              - glob: book/manual/api/stochastic/*
          - file: book/manual/api/learning
            sections:
              - glob: book/manual/api/learning/*
          - file: book/manual/api/atlas
            sections:
              - glob: book/manual/api/atlas/*
          - file: book/manual/api/study
            sections:
              - glob: book/manual/api/study/*
          - file: book/manual/api/recipes
            sections:
              - glob: book/manual/api/recipes/*
      - file: book/manual/performance
      - file: book/manual/contributing
