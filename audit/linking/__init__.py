"""Links each claim to the source that it quotes: index, candidates, features, model, decision."""
