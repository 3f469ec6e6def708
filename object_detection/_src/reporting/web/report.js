// Fills the report's galleries. `content` holds their cards, by the id of their section.
for (const [id, cards] of Object.entries(content)) {
  if (!cards.length) continue;
  const items = cards.map((each) => ({ ...each, isInPage: true, load: () => each.picture }));
  const gallery = html(
    "div",
    { class: "gallery" },
    items.map((_, index) => card(items, index)),
  );
  shapeCards(gallery, cards[0].picture.width / cards[0].picture.height);
  document.getElementById(id).append(gallery);
}
