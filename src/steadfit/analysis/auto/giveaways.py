def giveaways(*a): return ()
