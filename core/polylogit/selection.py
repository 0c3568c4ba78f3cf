def select(space, progress):
    return space.start, ()
