// Tells Python which row of a table beside this widget was clicked.
export default {
  render({ model, el }) {
    const listen = ({ target }) => {
      const row = target.closest?.(".moved tr")?.querySelector("[data-row]")?.dataset.row;
      if (row && el.closest(".clickable")?.contains(target)) model.send({ row: Number(row) });
    };
    document.addEventListener("click", listen);
    return () => document.removeEventListener("click", listen);
  },
};
