"""The steps that methods share: finding the region, its background and its neighbours, and contouring a fit."""
