repo:
  namespace: talweg
  api: v2.0
